"""The learners. They choose samples, vectors and policies, and leave the proof to the certificate."""

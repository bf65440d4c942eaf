"""What a long `solve` may add: backups on other machines, and a checkpoint."""

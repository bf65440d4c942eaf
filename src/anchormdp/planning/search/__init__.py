"""The searches behind the planners. They only propose, so a fault here can cost time but cannot falsify a bound."""

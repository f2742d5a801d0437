"""What the stages that use JAX share: the devices, and reading the programs that it traces."""

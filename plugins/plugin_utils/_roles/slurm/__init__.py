"""A member of Slurm: its packages, its daemons, and what it tells its controller."""

"""Input for LAMMPS, the real MPI program of the tests."""


def liquid(cells: int, steps: str = "100000000") -> str:
    """A Lennard-Jones liquid in a cube that many cells wide. It stops once it can be graded."""
    return f"""units lj
lattice fcc 0.8442
region box block 0 {cells} 0 {cells} 0 {cells}
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.44 1
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
fix 1 all nve
timer timeout 62
run {steps}
"""

"""Molecule files for the decks of the tests."""


def format_molecule(positions, types, bonds=(), angles=()):
    """Returns a molecule file in which all bonds and angles have type 1."""
    sections = {
        "Coords": positions,
        "Types": [[atom_type] for atom_type in types],
        "Bonds": [[1, *bond] for bond in bonds],
        "Angles": [[1, *angle] for angle in angles],
    }
    text = f"# molecule\n\n{len(types)} atoms\n" + (f"{len(bonds)} bonds\n" if bonds else "")
    text += f"{len(angles)} angles\n" if angles else ""
    for name, rows in sections.items():
        lines = [" ".join(map(str, [index, *row])) for index, row in enumerate(rows, 1)]
        text += "\n".join(["", name, "", *lines, ""]) if rows else ""
    return text


SPCE_POSITIONS = [[0, 0, 0], [0.816497, 0.577350, 0], [-0.816497, 0.577350, 0]]
WATER_SHAKE_SECTIONS = "".join(
    f"\n{name}\n\n1 {row}\n2 {row}\n3 {row}\n"
    for name, row in [("Shake Flags", "1"), ("Shake Atoms", "1 2 3"), ("Shake Bond Types", "1 1 1")]
)
MOLECULES = {
    "water": format_molecule(SPCE_POSITIONS, [1, 2, 2], [[1, 2], [1, 3]], [[2, 1, 3]]) + WATER_SHAKE_SECTIONS,
    "dimer": format_molecule([[0, 0, 0], [1, 0, 0]], [1, 2], [[1, 2]]),
    "methyl": format_molecule([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]], [1, 2, 2, 2], [[1, 2], [1, 3], [1, 4]]),
    "rod": format_molecule([[0, 0, 0], [1, 0, 0], [2, 0, 0]], [1, 1, 2]),
}

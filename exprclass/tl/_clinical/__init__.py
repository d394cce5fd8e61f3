"""The parts of the survival tools."""

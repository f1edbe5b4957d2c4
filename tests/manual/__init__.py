"""The generated part of the manual."""

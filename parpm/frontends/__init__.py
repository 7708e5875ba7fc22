"""The ways in that stand in for another tool."""

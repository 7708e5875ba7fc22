"""Clusters and their timetable. A pure function of the summary."""

"""`parpm cc`: stands between a build system and its compiler."""

"""The speed-up of a user's module: `parpm bench` measures it, and `parpm project` projects it to more cores."""

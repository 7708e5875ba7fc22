"""`parpm-rustc`: rustc's front end, with parpm for the steps that it would run on one core."""

"""What the commands share: tools, stored files, tables, a private daemon and the pins of toolchains."""

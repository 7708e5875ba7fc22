"""Commands that time compiles, links and builds."""

"""Commands that check and measure the code that parpm generates for real programs."""

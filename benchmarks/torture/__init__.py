"""Writers at work while things break, and a check that nothing was lost."""

"""Goes on PYTHONPATH. It is a package only so that checkers can tell its module from others."""

"""``python -m tilework script.py`` runs a script under ``patch()``."""

from ._patch.run import main

if __name__ == "__main__":
    main()

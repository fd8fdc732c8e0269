"""`python -m rapidsrec.data.generate DIR` writes an example course folder."""

from rapidsrec.cli.generate import main

if __name__ == "__main__":
    main()

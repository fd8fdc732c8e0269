from rapidsrec.cli import main

raise SystemExit(main())

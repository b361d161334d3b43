from tokviz.cli.main import main

raise SystemExit(main())

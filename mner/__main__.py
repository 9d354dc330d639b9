from mner.cli.main import main

main()

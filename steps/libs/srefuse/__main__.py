from srefuse.cli.main import main

main()

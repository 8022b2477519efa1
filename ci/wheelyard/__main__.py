from wheelyard.cli.main import main

main()

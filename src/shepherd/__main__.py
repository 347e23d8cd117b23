from shepherd.cli.main import main

main()

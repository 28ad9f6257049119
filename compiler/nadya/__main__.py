from nadya.cli.main import main

main()

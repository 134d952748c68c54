from souveraine_cli.main import main

main()

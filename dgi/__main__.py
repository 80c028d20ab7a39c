from dgi.cli import main

main()

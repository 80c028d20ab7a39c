from gat.cli import main

main()

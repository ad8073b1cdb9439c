from pairsight.cli import main

main()

from ossicle.cli import main

main()

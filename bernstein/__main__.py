from bernstein.cli import main

main()

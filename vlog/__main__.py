from vlog.cli import main

main()

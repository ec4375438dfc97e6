from vfs.console._main import main

main()

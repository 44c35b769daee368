from avbio.cli import main

main()

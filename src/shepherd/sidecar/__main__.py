from shepherd.sidecar.runner import main

main()

namespace: dev
bases: [../../base]

apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: signed}
spec:
  rules:
  - name: key
    match: {any: [{resources: {kinds: [Pod]}}]}
    verifyImages:
    - imageReferences: ["example.com/*"]
      failureAction: Enforce
      attestors:
      - entries:
        - keys:
            rekor: {ignoreTlog: true}
            publicKeys: |
              -----BEGIN PUBLIC KEY-----
              MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEvSd4ceEgd2EI9tDTnxuY9Hb7fKwY
              5bAQXWWM4OpUXVDTvibHp7bODjon57qsD3AfCPWUqPYiOl6xlbksyDo9PQ==
              -----END PUBLIC KEY-----

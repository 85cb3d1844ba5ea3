version: 1
policy: policies
resource: .

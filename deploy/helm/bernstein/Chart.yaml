apiVersion: v2
name: bernstein
description: Workers for Bernstein's cluster mode and, if you want them, its task server, Temporal and a git remote.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"

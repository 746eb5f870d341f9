apiVersion: v2
name: sandlot
description: Runs AI agents' untrusted code in microVMs
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">= 1.27.0-0"

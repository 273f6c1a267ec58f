apiVersion: v2
name: sortline
description: Names the waste in a photo and gives its bin. A gateway, a service for each model, Redis and PostgreSQL.
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.27.0-0"

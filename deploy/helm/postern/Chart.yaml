apiVersion: v2
name: postern
description: A gateway through which an AI agent calls the operations that a signed-in web page declares
type: application
version: 0.1.0
appVersion: v0.1.0
kubeVersion: ">=1.27.0-0"
home: https://github.com/postern/postern

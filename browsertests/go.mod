module github.com/kinetrace/kinetrace/browsertests

go 1.26.0

require github.com/coder/websocket v1.8.17

ignore ./node_modules

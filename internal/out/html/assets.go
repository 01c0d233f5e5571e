package html

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html"
)

// The files in bundle are built from those in web by "npm run bundle" in browsertests.
var (
	//go:embed bundle/page.js
	script string
	//go:embed bundle/page.css
	style string
)

func hashOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// The empty icon keeps a browser from asking a server for one.
const shell = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="%s">
<meta name="referrer" content="no-referrer">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>%s · kinetrace</title>
<style>%s</style>
<body>
<noscript>This report needs JavaScript. It makes no network request.</noscript>
<script type="application/json" id="data">%s</script>
<script type="module">%s</script>
</body>
</html>
`

// policy lets the page run its own script and style, and nothing else.
func policy() string {
	return "default-src 'none'; script-src " + hashOf(script) + "; style-src " + hashOf(style) +
		"; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
}

// document returns the whole file. The data must be JSON in which < is escaped.
func document(title string, data []byte, policy string) []byte {
	return fmt.Appendf(nil, shell, policy, html.EscapeString(title), style, data, script)
}

// Bundles the page's modules and styles into the two files that Go embeds.
// With --check, it writes nothing, and fails if those files are out of date.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";

const packages = join(import.meta.dirname, "node_modules");
const licence = readFileSync(join(packages, "uplot/LICENSE"), "utf8");

const { outputFiles } = buildSync({
  absWorkingDir: join(import.meta.dirname, "../internal/out/html"),
  entryPoints: [{ in: "web/main.js", out: "page" }, { in: "web/style.css", out: "page" }],
  outdir: "bundle",
  nodePaths: [packages],
  bundle: true,
  format: "esm",
  minify: true,
  lineLimit: 500,
  banner: { js: `/* Made by "npm run bundle" in browsertests. Contains uPlot:\n\n${licence}*/` },
  write: false,
});

for (const { path, text } of outputFiles) {
  if (!process.argv.includes("--check")) {
    writeFileSync(path, text);
  } else if (readFileSync(path, "utf8") !== text) {
    console.error(`${path} is out of date: run "npm run bundle" in browsertests, and commit the result`);
    process.exitCode = 1;
  }
}

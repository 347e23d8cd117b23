import { readFile } from "node:fs/promises";
import { initWasm, Resvg } from "@resvg/resvg-wasm";

/** Home screens and notifications take no SVG, so the icon is also drawn as PNG. */
const pngIcons = {
  name: "png-icons",
  async generateBundle() {
    await initWasm(await readFile("node_modules/@resvg/resvg-wasm/index_bg.wasm"));
    const svg = await readFile("public/icon.svg", "utf8");
    for (const value of [192, 512]) {
      const icon = new Resvg(svg, { fitTo: { mode: "width", value }, background: "#1f6f54" });
      this.emitFile({
        type: "asset",
        fileName: `icon-${value}.png`,
        source: icon.render().asPng(),
      });
    }
  },
};

// Vite stays at version 6, the last that runs on the Node.js 18 of Debian 12 and Ubuntu 24.04.
export default {
  plugins: [pngIcons],
  build: {
    outDir: "../src/shepherd/web_files",
    emptyOutDir: true,
    target: "es2022",
    assetsInlineLimit: 0,
    reportCompressedSize: false,
  },
};

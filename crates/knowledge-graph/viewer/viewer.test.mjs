// Exports a small project with the binary named by SAVANT_BIN, and uses the page in Chromium.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { after, before, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const SHOP = {
  "shop/prices.py": "def tax(amount):\n    return amount // 5\n\n\ndef total(amount):\n    return amount + tax(amount)\n",
  "shop/cart.py": "from shop.prices import total\n\n\ndef checkout(amount):\n    return total(amount)\n\n\ndef subtotal():\n    return 0\n",
  "notes/<!--<script><b>.py": "def oddly_placed():\n    pass\n",
};
const QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"];

const scratch = mkdtempSync(join(tmpdir(), "savant-viewer-"));
let browser;
let shop;

/** Writes a project and returns the address of its exported page. */
function exportProject(name, files) {
  assert.ok(process.env.SAVANT_BIN, "set SAVANT_BIN to the built savant binary");
  const root = join(scratch, name);
  mkdirSync(root);
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }
  const env = { ...process.env, SAVANT_HOME: join(scratch, "home") };
  execFileSync(resolve(process.env.SAVANT_BIN), ["graph", "export", "-o", "graph.html"], { cwd: root, env });
  return pathToFileURL(join(root, "graph.html")).href;
}

/** Runs `use` on a fresh page, which must log no error and request nothing but itself. */
async function withPage(url, use) {
  const page = await browser.newPage({ reducedMotion: "reduce" });
  page.setDefaultTimeout(10_000);
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("request", (request) => request.url() !== url && problems.push(`requested ${request.url()}`));
  await page.goto(url);
  await use(page);
  await page.close();
  assert.deepEqual(problems, []);
}

const nextFrame = (page) => page.evaluate(() => new Promise((done) => globalThis.requestAnimationFrame(done)));
const picture = (page) => nextFrame(page).then(() => page.locator("#map").evaluate((canvas) => canvas.toDataURL()));
const zoom = (page) => nextFrame(page).then(async () => parseInt(await page.textContent("#zoom")));
const listed = (page, heading) => page.getByRole("region", { name: heading }).locator(".name");

async function find(page, query) {
  await page.fill("#search", query);
  await page.keyboard.press("Enter");
}

before(async () => {
  shop = exportProject("shop", SHOP);
  const executablePath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium")).find(existsSync);
  assert.ok(executablePath, "install Chromium, so that `chromium` is on PATH");
  browser = await chromium.launch({ executablePath, args: QUIET });
});

after(async () => {
  await browser?.close();
  rmSync(scratch, { recursive: true, force: true });
});

test("search ranks the exact name first and works from the keyboard", () =>
  withPage(shop, async (page) => {
    await page.keyboard.press("/");
    await page.keyboard.type("total");
    assert.deepEqual(await page.locator("#results .name").allTextContents(), ["total", "subtotal"]);
    await page.keyboard.press("ArrowDown");
    await page.keyboard.press("Enter");
    assert.equal(await page.textContent("#details h3"), "subtotal");
    await find(page, "total cart.py");
    assert.equal(await page.textContent("#results .name"), "subtotal");
    await find(page, "no_such_name");
    assert.equal(await page.textContent("#listing"), "0 results");
    await page.keyboard.press("Escape");
    assert.ok(await page.isVisible("#clusters"));
  }));

test("a symbol shows its place, and callers that can be followed", () =>
  withPage(shop, async (page) => {
    await find(page, "total");
    assert.equal(await page.textContent(".place"), "shop/prices.py:5");
    assert.deepEqual(await listed(page, "Callers").allTextContents(), ["checkout"]);
    assert.deepEqual(await listed(page, "Callees").allTextContents(), ["tax"]);
    await listed(page, "Callers").click();
    assert.equal(await page.textContent(".place"), "shop/cart.py:4");
    await page.keyboard.press("Escape");
    assert.ok(await page.isHidden("#panel"));
  }));

test("a cluster in the list opens with its files", () =>
  withPage(shop, async (page) => {
    await page.locator("#clusters .row").first().click();
    assert.ok((await listed(page, "Files").allTextContents()).includes("prices.py"));
  }));

test("buttons, keys and the wheel zoom, and dragging pans", () =>
  withPage(shop, async (page) => {
    const whole = await picture(page);
    await page.click("#zoom-in");
    assert.equal(await zoom(page), 160);
    await page.keyboard.press("-");
    assert.equal(await zoom(page), 100);
    await page.hover("#map");
    await page.mouse.wheel(0, -200);
    await page.locator("#zoom", { hasNotText: "100%" }).waitFor();
    assert.ok((await zoom(page)) > 100);
    await page.keyboard.press("0");
    assert.ok((await picture(page)) === whole, "0 restores the first view");
    await page.mouse.down();
    await page.mouse.move(500, 200);
    await page.mouse.up();
    assert.ok((await picture(page)) !== whole, "dragging moves the map");
    assert.ok(await page.isHidden("#panel"), "dragging selects nothing");
  }));

test("markup in a name stays text", () =>
  withPage(shop, async (page) => {
    await find(page, "oddly");
    assert.equal(await page.textContent(".place"), "notes/<!--<script><b>.py:1");
  }));

test("an empty project says so", () =>
  withPage(exportProject("empty", {}), async (page) => {
    assert.ok(await page.isVisible("#empty"));
    await find(page, "anything");
    await page.click("#map");
  }));

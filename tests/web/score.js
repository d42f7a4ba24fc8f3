// node score.js FILE...: the manual's example, saved as example.js, on files of raw float32.
import { readFileSync } from "node:fs";
import { classify, sampleRate } from "./example.js";

const clips = [];
for (const path of process.argv.slice(2)) {
  clips.push(await classify(new Float32Array(new Uint8Array(readFileSync(path)).buffer)));
}
console.log(JSON.stringify({ sampleRate, clips }));

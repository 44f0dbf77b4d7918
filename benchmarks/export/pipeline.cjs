// Holds Transformers.js to the predictions of a text model, as `adapt-hf predict` prints them.
// In a folder where `npm install @huggingface/transformers` has run: node pipeline.cjs EXPORT predictions.jsonl
const fs = require("node:fs");
const path = require("node:path");
const { env, pipeline } = require(require.resolve("@huggingface/transformers", { paths: [process.cwd()] }));

const BATCH = 8;

async function main(folder, file) {
  env.allowRemoteModels = false;
  const classify = await pipeline("text-classification", path.resolve(folder));
  const rows = fs.readFileSync(file, "utf8").trim().split("\n").map((line) => JSON.parse(line));
  let [same, change] = [0, 0];
  for (let start = 0; start < rows.length; start += BATCH) {
    const batch = rows.slice(start, start + BATCH);
    const answers = await classify(batch.map((row) => row.input.text), { top_k: null });
    batch.forEach(({ scores }, index) => {
      same += scores[answers[index][0].label] === Math.max(...Object.values(scores));
      change = Math.max(change, ...answers[index].map(({ label, score }) => Math.abs(score - scores[label])));
    });
  }
  console.log(`${same} of ${rows.length} rows have the same label; the largest change in a probability is ${change}.`);
  process.exitCode = Number(same < rows.length);
}

main(...process.argv.slice(2));

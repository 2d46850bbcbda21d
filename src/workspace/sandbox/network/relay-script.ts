/**
 * Runs in the sandbox's own network, under Node. Its argument is the proxy's socket, or the port that already leads there.
 *
 * It writes the ports that commands listen on, five times a second. For each `NAME PORT` that it reads, it joins that
 * port to the tunnel of that name. A command can kill or replace it, so the host believes nothing that it says.
 */
export const RELAY_SCRIPT: string = String.raw`
const { readFileSync } = require("node:fs");
const { request } = require("node:http");
const net = require("node:net");
// Out of reach of a command that kills every node.
process.title = "perdure-relay";
const [way, port] = process.argv.slice(2);
const dial = (options) => net.connect({ allowHalfOpen: true, ...options });
const toProxy = () => dial(way.startsWith("/") ? { path: way } : { host: "127.0.0.1", port: way });

function splice(one, other) {
  for (const [from, to] of [[one, other], [other, one]])
    from.on("error", () => to.destroy()).on("close", () => to.end(() => to.destroy())).pipe(to);
}

function listening(table) {
  try {
    const rows = readFileSync("/proc/net/" + table, "utf8").split("\n").map((row) => row.trim().split(/ +/));
    return rows.filter((row) => row[3] === "0A").map((row) => parseInt(row[1].split(":")[1], 16));
  } catch {
    return [];
  }
}

function report() {
  console.log(["ports", ...listening("tcp"), ...listening("tcp6")].join(" "));
  setTimeout(report, 200);
}

require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const [path, to] = line.split(" ");
  const host = listening("tcp").includes(Number(to)) ? "127.0.0.1" : "::1";
  const asked = request({ method: "CONNECT", path, createConnection: toProxy });
  asked.on("error", () => {}).on("connect", (_, socket, head) => {
    socket.unshift(head);
    splice(socket, dial({ host, port: to }));
  }).end();
});

if (way === port) report();
else net.createServer({ allowHalfOpen: true }, (socket) => splice(socket, toProxy())).listen(port, "127.0.0.1", report);
`;

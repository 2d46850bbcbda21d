// What the small agent and the loopback model both make of a conversation.

/** The command on the newest message's last line that starts with "$ ", or one that was allowed and never ran. */
export function commandIn(newest) {
  const retried =
    /You called shell (\{.*\})\nResult \(error\): The call was allowed[^\n]*\n+(Note:[^\n]*\n+)*<\/conversation>/.exec(
      newest,
    );
  if (retried) return JSON.parse(retried[1]).command;
  return [
    ...newest
      .split("</conversation>")
      .at(-1)
      .matchAll(/^\$ (.*)$/gm),
  ].at(-1)?.[1];
}

/** Names each #word that it was ever told, and says whether any of that came as a transcript. */
export function recollection(messages) {
  const words = new Set(messages.join("\n").match(/#w[a-z]+/g));
  const how = messages.some((text) => text.includes("<conversation>")) ? "read" : "remember";
  return `I ${how}: ${[...words].join(" ")}`;
}

export const CONNECT_ADVICE =
  'To connect a model, set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY, or run "perdure login". ' +
  "For a local one, set PERDURE_MODEL=ollama/NAME, or PERDURE_MODEL=compatible/NAME with PERDURE_COMPATIBLE_BASE_URL. " +
  "To try Perdure without any, set PERDURE_MODEL=offline.";

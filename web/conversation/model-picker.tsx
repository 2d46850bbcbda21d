import { type ReactNode, useState } from "react";
import { useLoad } from "../state/use-load.js";
import { Picker } from "../ui/controls.js";
import { Dialog, Field, field } from "../ui/dialog.js";
import { attempt } from "../ui/toast.js";

export function ModelPicker({ value, onChange }: { value: string; onChange(model: string): Promise<void> }): ReactNode {
  const listed = useLoad("models", (client) => client.models()).value?.models ?? [];
  const [typing, setTyping] = useState(false);
  const known = [...new Set([...listed, value])].map((model) => [model, model] as const);
  const choose = (model: string): void => (model === "" ? setTyping(true) : attempt(() => onChange(model)));
  return (
    <>
      <Picker label="Model" value={value} options={[...known, ["", "Another model…"]]} onChange={choose} />
      {typing && (
        <Dialog
          title="Use another model"
          action="Use it"
          onSubmit={(form) => onChange(field(form, "model"))}
          onClose={() => setTyping(false)}
        >
          <Field
            label="Provider and model"
            name="model"
            placeholder="provider/model"
            spellCheck={false}
            autoComplete="off"
            required
          />
        </Dialog>
      )}
    </>
  );
}

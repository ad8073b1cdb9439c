// A large picture with zoom and matched places, and the editor of boxes.
import { address, decide, get } from "./api.js?token=TOKEN";
import { dialog, field, fill, h } from "./dom.js?token=TOKEN";

const ZOOM = 3;
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

// `view` is shared, so that both pictures zoom to the same part.
export function stage(picture, label, view, changed) {
  const { width, height } = picture, marks = h("g");
  const follow = (event) => {
    const box = element.getBoundingClientRect();
    Object.assign(view, { x: (event.clientX - box.left) / box.width, y: (event.clientY - box.top) / box.height });
    changed();
  };
  const element = h("svg.stage", {
    role: "img",
    "aria-label": label,
    onclick: (event) => { view.zoomed = !view.zoomed; follow(event); },
    onpointermove: (event) => view.zoomed && follow(event),
  }, h("image", { href: address(`/crops/${picture.crop}`), width, height }), marks);
  element.draw = (places) => {
    const scale = view.zoomed ? ZOOM : 1, [across, down] = [width / scale, height / scale];
    const start = [clamp(view.x, 0, 1) * (width - across), clamp(view.y, 0, 1) * (height - down)];
    element.setAttribute("viewBox", [...start, across, down].join(" "));
    element.classList.toggle("zoomed", view.zoomed);
    fill(marks, places.map(([x, y], index) => h("circle", {
      cx: x * width, cy: y * height, r: Math.max(across, down) / 90, fill: `hsl(${(300 * index) / places.length} 100% 55%)`,
    })));
  };
  return element;
}

// Corrects the box of `picture`, or without one draws a new box.
export async function editBox(photoId, frame, picture) {
  const photo = await get(`photos/${photoId}`, { frame }), { width, height } = photo;
  if (!photo.present) throw new Error("The whole photo is not where it was. Add it from its new place.");
  const rectangle = (tag, [left, top, right, bottom]) => h(tag, { x: left, y: top, width: Math.max(0, right - left), height: Math.max(0, bottom - top) });
  const start = picture ? picture.corners ?? [0, 0, width, height] : [width / 4, height / 4, width * 0.75, height * 0.75];
  const own = h("g"), corners = () => inputs.map((input) => Number(input.value));
  const redraw = () => fill(own, rectangle("rect", corners()));
  const inputs = start.map((value, index) => h("input", { type: "number", min: 0, max: index % 2 ? height : width, value: Math.round(value), required: true, oninput: redraw }));
  const at = (event) => {
    const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(editor.getScreenCTM().inverse());
    return [Math.round(clamp(point.x, 0, width)), Math.round(clamp(point.y, 0, height))];
  };
  let anchor = null;
  const editor = h("svg.editor", {
    viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "The whole photo",
    onpointerdown: (event) => { anchor = at(event); editor.setPointerCapture(event.pointerId); event.preventDefault(); },
    onpointerup: () => { anchor = null; },
    onpointermove: (event) => {
      if (!anchor) return;
      const [x, y] = at(event);
      [Math.min(x, anchor[0]), Math.min(y, anchor[1]), Math.max(x, anchor[0]), Math.max(y, anchor[1])]
        .forEach((value, index) => { inputs[index].value = value; });
      redraw();
    },
  },
  h("image", { href: address(`/photos/${photoId}`, { frame }), width, height }),
  photo.boxes.filter((box) => box.corners && box.id !== picture?.box).map((box) => rectangle("rect.other", box.corners)), own);
  redraw();
  const fields = h("div.row", null, ["Left", "Top", "Right", "Bottom"].map((label, index) => field(label, inputs[index])));
  const submit = () => decide(picture
    ? { kind: "box", box: picture.box, revision: picture.revision, corners: corners() }
    : { kind: "draw", photo: photoId, frame, boxes: photo.count, corners: corners() });
  const hint = h("p.soft", null, "Drag round the individual, or type the corners.");
  dialog(picture ? "Correct the box" : "Draw a box", [hint, editor, fields], "Save the box", submit, { wide: true });
}

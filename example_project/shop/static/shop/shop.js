import addToCartDefinition from "./add_to_cart.json" with { type: "json" };

/** Redraws the parts of the page marked `data-live` from a fresh copy of it. */
async function refresh() {
  const response = await fetch(location.href);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const part of document.querySelectorAll("[data-live]")) {
    const update = fresh.getElementById(part.id);
    if (!update || update.innerHTML === part.innerHTML) continue;
    part.replaceChildren(...update.childNodes);
    part.classList.add("changed");
  }
}

async function addToCart(product, quantity = 1) {
  const response = await fetch(document.body.dataset.addUrl, {
    method: "POST",
    headers: { "X-CSRFToken": document.querySelector("meta[name=csrf-token]").content },
    body: new URLSearchParams({ product, quantity }),
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  await refresh();
  return answer;
}

document.addEventListener("click", ({ target }) => {
  if (target.dataset.add) addToCart(target.dataset.add).catch((error) => alert(error.message));
});

// The `refund_order` tool sends this event from the server.
window.addEventListener("shop:changed", refresh);

// A client tool: the assistant calls it, and it runs here in the page.
const addToCartTool = Masheev.clientTool({
  ...addToCartDefinition,
  async execute({ product, quantity }) {
    const data = await addToCart(product, quantity);
    const card = {
      title: data.added,
      subtitle: "Added to your cart",
      fields: [
        { label: "Quantity", value: String(data.quantity) },
        { label: "Cart total", value: data.cart_total },
      ],
    };
    return { success: true, data, display: "card", components: { card } };
  },
});

Masheev.init({ inboxId: "default", tools: [addToCartTool] });

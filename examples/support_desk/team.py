"""The agents: triage, and the three specialists that it hands off to."""

from shop import Shop, list_orders, list_products, look_up_order, refund_order, troubleshoot

from agents import Agent, Human, handoff

MANNER = (
    f"{handoff.RECOMMENDED_PROMPT_PREFIX}You work at a shop's support desk. Be brief, and state "
    "only what your tools tell you. For a general question, search the help centre and name the "
    "source. If the customer turns to another subject, transfer to Triage."
)

billing = Agent[Shop](
    name="Billing",
    handoff_description="Payments, refunds, delivery and the status of an order.",
    instructions=f"{MANNER} You handle payments, refunds and order status. Refund only if asked.",
    tools=[look_up_order, list_orders, refund_order],
    handoff_tags=[
        *("charge", "pay", "paid", "payment", "bill", "invoice", "refund", "money back"),
        *("return", "cancel", "where", "status", "arrive", "deliver", "delivery", "my orders"),
        *("ship", "shipping", "paypal"),
    ],
    handoff_examples=[
        "I was billed two times for the same thing",
        "How much did I pay for order A102?",
        "There is a charge on my card that I don't recognise",
        "Did my payment go through?",
        "Please refund order A101",
        "I want my money back for the lamp",
        "These headphones are faulty and I'd like a refund",
        "Can I return the keyboard?",
        "Has my refund been sent yet?",
        "Where is my package?",
        "When will my keyboard arrive?",
        "What is the status of order A100?",
        "Show me what I have ordered",
        "I need an invoice",
        "How many days do I have to send something back?",
        "What does shipping to another country cost?",
        "Which ways of paying do you take?",
    ],
)

technical = Agent[Shop](
    name="Technical",
    handoff_description="Products that are not working, their care and the warranty.",
    instructions=f"{MANNER} You help with products that are not working.",
    tools=[troubleshoot, list_orders],
    handoff_tags=[
        *("broken", "broke", "faulty", "fix", "work", "won't", "wont", "error"),
        *("flicker", "pair", "connect", "sound", "turn on", "set up", "troubleshoot"),
        *("warranty", "guarantee", "clean", "bulb", "battery"),
    ],
    handoff_examples=[
        "My lamp will not switch on",
        "The light keeps flickering",
        "The headphones refuse to connect to my phone",
        "There is no sound in the left ear",
        "The battery does not charge any more",
        "Some keys on my keyboard do nothing",
        "My computer does not detect the keyboard",
        "It stopped working yesterday",
        "The item from order A100 is broken",
        "Order A101 doesn't work",
        "How do I set it up?",
        "How can I reset the device?",
        "I need help fixing a fault",
        "I tried that and it still fails",
        "Is it still under warranty?",
        "What is the best way to clean it?",
    ],
)

sales = Agent[Shop](
    name="Sales",
    handoff_description="What the shop sells, prices and stock.",
    instructions=f"{MANNER} You answer questions on products, prices and stock.",
    tools=[list_products],
    handoff_tags=[
        *("buy", "sell", "price", "cost", "stock", "discount", "catalogue", "catalog"),
        *("products", "how much is", "how much are", "do you have", "recommend"),
    ],
    handoff_examples=[
        "What products do you offer?",
        "Show me your catalogue",
        "How much is the lamp?",
        "What do the headphones cost?",
        "Is the keyboard in stock?",
        "Do you sell speakers?",
        "I'd like to buy a new lamp",
        "I want to purchase another pair of headphones",
        "Can I get a discount if I take ten?",
        "What is your cheapest item?",
        "Which keyboard would you recommend?",
        "I am shopping for a gift",
        "Do you have any more available?",
        "Send me a price list",
    ],
)

specialists = [billing, technical, sales]

staff = Human(
    "Staff",
    handoff_description="When the customer asks for a person, or has a complaint.",
    handoff_tags=["person", "human", "someone", "somebody", "staff", "manager", "complaint"],
    handoff_examples=[
        "I want to talk to a person",
        "Can I speak to a human?",
        "Put me through to someone real",
        "Get me your manager",
        "I would like to make a complaint",
        "I don't want to chat with a bot",
        "Is there a member of staff available?",
        "Connect me with an operator",
    ],
)

triage = Agent[Shop](
    name="Triage",
    handoff_description="Finds the right specialist when the subject changes.",
    instructions=f"{handoff.RECOMMENDED_PROMPT_PREFIX}You are the front of a shop's support desk. "
    "Transfer the customer to the right specialist. If none fits, say what the desk can help with.",
    handoffs=[*specialists],
)

for specialist in specialists:
    specialist.handoffs.append(triage)

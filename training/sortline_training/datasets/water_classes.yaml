# Water-surface classes. A directory named by a class's key or by one of its `names` takes
# that class's prompts, and counts as litter if the class does. The `always` classes are the
# paper's five: a model predicts them from their prompts even without training images.
classes:
  bottle:
    always: true
    litter: true
    names: [bottles, glass bottle, plastic bottle, 瓶子, 水面瓶子, 玻璃瓶, 玻璃瓶子, 塑料瓶]
    prompts:
      - a plastic bottle floating in the water
      - a glass bottle floating on a lake
      - a small bottle drifting on a river
      - an empty bottle washed up on a river bank
  garbage:
    always: true
    litter: true
    names: [litter, trash, rubbish, waste, 垃圾, 水面垃圾, 生活垃圾, 漂浮垃圾]
    prompts:
      - a piece of garbage floating in the water
      - a plastic bag floating on a lake
      - a drink can floating in the water
      - a food wrapper or carton floating on a river
      - a piece of styrofoam floating on the water
      - a paper cup floating in a pond
      - litter washed up at the edge of the water
  bridge:
    always: true
    names: [bridges, 桥, 桥梁, 水面桥梁]
    prompts:
      - a bridge
      - a bridge over a river
      - a stone arch bridge reflected in a lake
      - a footbridge over a pond in a park
      - a concrete road bridge seen from a boat
      - a steel bridge across the water
      - a suspension bridge over a bay
      - the piers and underside of a bridge
      - a bridge over the water at night
  reflection:
    always: true
    names: [reflections, 倒影, 水面倒影, 物体倒影]
    prompts:
      - a reflection on the surface of the water
      - trees reflected in the water
      - buildings reflected in the water
      - the sky and clouds reflected in a lake
  ripple:
    always: true
    names: [ripples, wave, waves, 波纹, 水波, 水面波纹, 涟漪]
    prompts:
      - ripples on the surface of the water
      - small waves on a lake
      - the wake of a boat on a river
  plain_water:
    names: [water, clean, clean water, calm water, 水面, 净水, 干净水面, 无垃圾]
    prompts:
      - the calm, empty surface of the water
      - still, murky water
  sun_glint:
    names: [glint, glare, 反光, 耀斑]
    prompts:
      - sunlight glittering on the water
      - the glare of the sun on a lake
  leaves_or_weed:
    names: [leaves, weed, weeds, algae, duckweed, 落叶, 树叶, 水草, 浮萍, 蓝藻]
    prompts:
      - fallen leaves floating on the water
      - duckweed and algae on a pond
      - water plants on a lake

# An image that matches one of these prompts better than any class is out of distribution.
elsewhere:
  - a selfie
  - a person's face
  - a group of people
  - a hand
  - a cat
  - a dog
  - a farm animal
  - an insect
  - a desk with a computer
  - an office
  - a living room
  - a kitchen
  - a lamp
  - furniture
  - a tool
  - a toy
  - a phone
  - clothes
  - a product on a white background
  - a package on a table
  - a cup on a table
  - a plate of food
  - fruit and vegetables
  - a page of text
  - a screenshot
  - a chart
  - a logo
  - a cartoon
  - a medical scan
  - coins
  - a car
  - a truck
  - a motorcycle
  - an aircraft
  - a machine in a factory
  - a shop
  - a street
  - the front of a house
  - a brick wall
  - a tiled floor
  - a rubbish bin
  - a heap of coal
  - a pile of gravel
  - dry sand
  - a lawn
  - flowers in a garden
  - a close-up of a plant
  - a forest
  - a mountain
  - a field
  - stars in the night sky
